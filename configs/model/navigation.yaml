name: navigation
method: Navigation
