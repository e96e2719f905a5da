"""What the rows and the types of a CSV file are. Nothing else decides that."""
