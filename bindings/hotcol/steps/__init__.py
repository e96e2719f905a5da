"""One class per step: its options, the states that it needs, and how it encodes."""
