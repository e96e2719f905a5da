"""The fast paths for category_encoders. Each module's `patch` puts its own in place."""
