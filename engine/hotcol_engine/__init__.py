"""Column views, states, passes and threads, sources and sinks, and the fitted file."""
