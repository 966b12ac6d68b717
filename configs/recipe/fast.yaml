# The same methods, sized and tuned for a CPU. These are the defaults of each Settings class.
name: fast
presets: []
