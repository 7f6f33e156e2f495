"""Managing users. The API and the commands run the same operations."""
