"""`doctor`: tests what the registry depends on."""

import click

doctor_command = click.Command("doctor")
