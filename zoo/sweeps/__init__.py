"""Many runs from one command: what each was asked to do, doing it, and how it stands."""
