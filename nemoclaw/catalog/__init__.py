"""The packaged recipes and presets: YAML sources, their compiler and the loader."""
