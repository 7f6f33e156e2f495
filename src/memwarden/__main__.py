from memwarden.cli.main import app

app(prog_name="memwarden")
