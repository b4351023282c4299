from sbo.cli.main import app

app(prog_name="sbo")
