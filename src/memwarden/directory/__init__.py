"""The facts that a decision needs: who owns a thing, and how the caller stands to it."""
