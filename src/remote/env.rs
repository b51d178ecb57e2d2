//! Reads the environment variables that configure remote services.

/// An environment variable, unless it is empty.
pub fn env_var(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
