//! Unique names, and folder names made from users' text.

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
