//! Hashes each unit of source with all that it names, so that an edit reruns what it can affect.
//!
//! A unit is a top-level module, or one file of the modules in [`BY_FILE`]. Only tokens count:
//! comments, layout, `mod` lines and test code do not.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Result, anyhow};
use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// Modules whose files change independently.
const BY_FILE: [&str; 2] = ["models", "steps"];
/// Modules that decide when and where a step runs, never what it computes.
const PLUMBING: [&str; 3] = ["config", "engine", "error"];

type Module = Vec<String>;

#[derive(Default)]
struct Unit {
    tokens: blake3::Hasher,
    /// Paths into this crate, made absolute.
    paths: BTreeSet<Module>,
    /// Every identifier, among them the names of the libraries used.
    words: BTreeSet<String>,
}

/// Each unit's hash, by its module path. `libraries` holds pairs of an identifier and a version,
/// which counts for the units that use the identifier.
pub fn fingerprints(
    source: &Path,
    libraries: &[(String, String)],
) -> Result<BTreeMap<String, String>> {
    let mut units = BTreeMap::new();
    read_folder(source, &[], &mut units)?;
    let fingerprint = |name: &Module| {
        let mut hasher = blake3::Hasher::new();
        for unit in closure(name, &units).into_iter().map(|name| &units[name]) {
            hasher.update(unit.tokens.finalize().as_bytes());
            for (_, version) in libraries.iter().filter(|(name, _)| unit.words.contains(name)) {
                hasher.update(version.as_bytes());
            }
        }
        (format!("cb::{}", name.join("::")), hasher.finalize().to_string())
    };
    Ok(units.keys().map(fingerprint).collect())
}

fn read_folder(folder: &Path, parent: &[String], units: &mut BTreeMap<Module, Unit>) -> Result<()> {
    let mut paths: Vec<_> = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    for path in paths {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let module = if stem == "mod" { parent.to_vec() } else { [parent, &[stem]].concat() };
        if path.is_dir() {
            read_folder(&path, &module, units)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let tokens: TokenStream = fs::read_to_string(&path)?
                .parse()
                .map_err(|error| anyhow!("{}: {error}", path.display()))?;
            let depth = if BY_FILE.contains(&module[0].as_str()) { module.len() } else { 1 };
            units.entry(module[..depth].to_vec()).or_default().read(tokens, &module);
        } else if path.extension().is_some_and(|extension| extension == "tera") {
            units.entry(module[..1].to_vec()).or_default().tokens.update(&fs::read(&path)?);
        }
    }
    Ok(())
}

impl Unit {
    fn read(&mut self, tokens: TokenStream, module: &[String]) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let mut rest = tokens.as_slice();
        while let [token, after @ ..] = rest {
            if let Some(after) = skip_inert(rest) {
                rest = after;
                continue;
            }
            match token {
                TokenTree::Group(group) => {
                    self.tokens.update(format!("{:?}(", group.delimiter()).as_bytes());
                    self.read(group.stream(), module);
                    self.tokens.update(b")");
                }
                other => {
                    let text = other.to_string();
                    self.tokens.update(text.as_bytes()).update(b" ");
                    if text == "crate" || text == "super" {
                        expand(rest, module.to_vec(), &mut self.paths);
                    }
                    self.words.insert(text);
                }
            }
            rest = after;
        }
    }
}

/// Steps over a doc comment, a `#[cfg(test)]` item or a `mod x;` line, if `tokens` start with one.
fn skip_inert(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    use TokenTree::{Group, Ident, Punct};
    let ends_item = |token: &TokenTree| match token {
        Group(group) => group.delimiter() == Delimiter::Brace,
        other => other.to_string() == ";",
    };
    match tokens {
        [Punct(hash), Group(body), rest @ ..] | [Punct(hash), Punct(_), Group(body), rest @ ..]
            if hash.as_char() == '#' =>
        {
            match body.stream().to_string().replace(' ', "").as_str() {
                "cfg(test)" => Some(&rest[rest.iter().position(ends_item)? + 1..]),
                attribute => attribute.starts_with("doc=").then_some(rest),
            }
        }
        [Ident(word), Ident(_), Punct(end), rest @ ..] if word == "mod" && end.as_char() == ';' => {
            Some(rest)
        }
        _ => None,
    }
}

/// Collects the path that `tokens` start with, or the paths where it ends in `{a, b}`.
fn expand(tokens: &[TokenTree], mut path: Module, found: &mut BTreeSet<Module>) {
    for token in tokens {
        match token {
            TokenTree::Ident(word) if word == "crate" => path.clear(),
            TokenTree::Ident(word) if word == "super" => drop(path.pop()),
            TokenTree::Ident(word) => path.push(word.to_string()),
            TokenTree::Punct(punct) if punct.as_char() == ':' => {}
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                let inner: Vec<_> = group.stream().into_iter().collect();
                for branch in inner.split(|token| token.to_string() == ",") {
                    expand(branch, path.clone(), found);
                }
                break;
            }
            _ => break,
        }
    }
    found.insert(path);
}

/// The unit `start` and every unit that it reaches.
fn closure<'a>(start: &'a Module, units: &'a BTreeMap<Module, Unit>) -> BTreeSet<&'a Module> {
    let mut reached = BTreeSet::from([start]);
    let mut queue = vec![start];
    while let Some(name) = queue.pop() {
        for path in &units[name].paths {
            let owner = units.keys().filter(|unit| path.starts_with(unit)).max_by_key(|u| u.len());
            if let Some(owner) = owner
                && !PLUMBING.contains(&owner[0].as_str())
                && reached.insert(owner)
            {
                queue.push(owner);
            }
        }
    }
    reached
}
