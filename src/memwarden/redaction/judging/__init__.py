"""What the rules share: what a name promises, where a value ends, and whether it is a secret."""
