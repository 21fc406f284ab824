"""One node to one report: reads the host and changes nothing."""
