"""The steps that engines share; `step` says what a step is."""
