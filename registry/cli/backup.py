"""`backup` and `restore`."""

import click

backup_command = click.Command("backup")
restore_command = click.Command("restore")
