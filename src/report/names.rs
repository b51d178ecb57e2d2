//! Unique names, and folder names made from users' text.

use serde_json::Value;

const MAX_SLUG_CHARS: usize = 60;

/// The names that are taken.
#[derive(Default)]
pub struct UniqueNames(Vec<String>);

impl UniqueNames {
    /// Takes `wanted`, or the first of `wanted-2`, `wanted-3`, ... that is free.
    pub fn reserve(&mut self, wanted: &str) -> String {
        let mut candidates =
            std::iter::once(wanted.to_owned()).chain((2..).map(|n| format!("{wanted}-{n}")));
        let free = candidates
            .find(|candidate| !self.0.contains(candidate))
            .expect("there are infinitely many candidates");
        self.0.push(free.clone());
        free
    }

    /// Takes a folder name made of the letters and digits in `name`, or `fallback` if it has none.
    pub fn slug(&mut self, name: &str, fallback: &str) -> String {
        let name = name.strip_suffix('+').map_or(name.to_owned(), |rest| format!("{rest} plus"));
        let name = name.to_lowercase();
        let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let slug: String = Vec::from_iter(words).join("-").chars().take(MAX_SLUG_CHARS).collect();
        self.reserve(if slug.is_empty() { fallback } else { &slug })
    }
}

/// The items without repeats, in order of first appearance.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().fold(Vec::new(), |mut kept, item| {
        kept.extend(Some(item).filter(|item| !kept.contains(item)));
        kept
    })
}

/// A name for a file or a label that any LaTeX engine reads.
pub fn ascii_slug(name: &str) -> String {
    let name = name.replace('+', " plus ").to_ascii_lowercase();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = Vec::from_iter(words).join("-");
    slug.truncate(MAX_SLUG_CHARS);
    // What was left out may be all that tells two names apart.
    if !name.is_ascii() || slug.is_empty() || slug.len() == MAX_SLUG_CHARS {
        slug += &blake3::hash(name.as_bytes()).to_hex()[..6];
    }
    slug
}

/// A setting's value without quotation marks.
pub fn setting_text(value: &Value) -> String {
    match value {
        Value::Null => "unset".into(),
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(setting_text)).join(", "))
        }
        other => other.to_string(),
    }
}
