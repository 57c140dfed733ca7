"""Planning with rules: PDDL and task files in, compiled search, checked plans out."""
