"""The gateway's own operations. Its API and the commands run the same ones."""
