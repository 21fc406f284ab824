"""What each client needs in order to use an endpoint; this much has no effect."""

from nemoclaw.installer.clients.settings import ConfigFile, Settings, Target, environment, shell_lines
from nemoclaw.installer.clients.table import CLIENTS, Client, find

__all__ = ["CLIENTS", "Client", "ConfigFile", "Settings", "Target", "environment", "find", "shell_lines"]
