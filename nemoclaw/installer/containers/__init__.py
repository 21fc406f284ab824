"""Docker mechanics, written once for every engine and for every node, local or over SSH."""
