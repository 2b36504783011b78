from .cli.process import console

console()
