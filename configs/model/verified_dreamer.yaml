name: verified_dreamer
method: VerifiedDreamer
