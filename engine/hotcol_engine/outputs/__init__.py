"""Where results go, such that each is whole or absent, and a stopped job can go on."""
