//! Reads the environment variables that configure remote services.

/// An environment variable, unless it is empty.
pub fn env_var(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Whether a variable is set to a word for true.
pub fn env_flag(name: &str) -> bool {
    env_var(name)
        .is_some_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str()))
}
