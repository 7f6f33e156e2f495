"""Who is calling: a ladder with one rung for each kind of credential."""
