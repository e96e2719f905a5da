"""The fast paths for scikit-learn. Each module's `patch` puts its own in place."""
