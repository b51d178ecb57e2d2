//! Reads one module's tokens: their hash, and the paths that they name.
//!
//! It works on tokens rather than a syntax tree, so that it also sees inside macros. Comments,
//! formatting, visibility, `mod` declarations and test code are ignored.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use proc_macro2::TokenTree::{self, Group, Ident, Literal, Punct};
use proc_macro2::{Delimiter, TokenStream};

/// The crate `runtime/`, which counts as a module of this name.
pub const RUNTIME: &str = "cb_runtime";

/// A path's segments, such as `["super", "layers", "Lstm"]`.
pub type ItemPath = Vec<String>;

#[derive(Default)]
pub struct Module {
    pub tokens: blake3::Hasher,
    /// Every identifier, including the names of the libraries used.
    pub identifiers: BTreeSet<String>,
    /// The names of the types and traits that it defines.
    pub types: BTreeSet<String>,
    /// The names of its functions and macros, which a submodule's name may equal.
    pub callables: BTreeSet<String>,
    /// Each submodule, with its body if that is inline.
    pub children: Vec<(String, Option<TokenStream>)>,
    /// The paths that each name was imported or re-exported from.
    pub bindings: BTreeMap<String, Vec<ItemPath>>,
    /// The paths that it uses, as written. A re-export alone is not a use.
    pub paths: BTreeSet<ItemPath>,
    /// The paths in the header of each `impl` block.
    pub impl_headers: Vec<BTreeSet<ItemPath>>,
    /// The arguments of `include_str!` and `include_bytes!`.
    pub includes: Vec<String>,
}

impl Module {
    pub fn parse(tokens: TokenStream) -> Result<Self> {
        let mut module = Self::default();
        module.read(tokens, true)?;
        Ok(module)
    }

    fn read(&mut self, tokens: TokenStream, is_top_level: bool) -> Result<()> {
        let tokens = Vec::from_iter(tokens);
        let (mut rest, mut starts_item) = (tokens.as_slice(), is_top_level);
        while !rest.is_empty() {
            if let Some(after) = skip_doc_or_test(rest) {
                rest = after;
                continue;
            }
            let is_public = is(rest, "pub");
            rest = skip_visibility(rest);
            let length = match rest {
                [Ident(keyword), Ident(name), end, after @ ..] if keyword == "mod" => {
                    let body = if let Group(body) = end { Some(body.stream()) } else { None };
                    self.children.push((name.to_string(), body));
                    rest = after;
                    continue;
                }
                [Ident(keyword), tree @ ..] if keyword == "use" && !is(tree, "<") => {
                    let end = (0..tree.len()).find(|&index| is(&tree[index..], ";"));
                    let tree = &tree[..end.unwrap_or(tree.len())];
                    self.read_use(tree, ItemPath::new(), is_public)?;
                    1 + tree.len()
                }
                [Group(group), after @ ..] => {
                    self.tokens.update(format!("{:?}(", group.delimiter()).as_bytes());
                    self.read(group.stream(), false)?;
                    self.tokens.update(b")");
                    starts_item = is_top_level && group.delimiter() != Delimiter::Parenthesis;
                    rest = after;
                    continue;
                }
                [] => break,
                _ => self.read_path(rest, starts_item),
            };
            let (consumed, after) = rest.split_at(length);
            for token in consumed {
                self.tokens.update(token.to_string().as_bytes()).update(b" ");
            }
            starts_item = is_top_level && (is(consumed, ";") || is(consumed, "unsafe"));
            rest = after;
        }
        Ok(())
    }

    /// Records what `tokens` start with, and returns the number of tokens read.
    fn read_path(&mut self, tokens: &[TokenTree], starts_item: bool) -> usize {
        // Attributes name functions in strings, as in `#[serde(default = "super::first")]`.
        if let [Literal(text), ..] = tokens {
            let path =
                Vec::from_iter(text.to_string().trim_matches('"').split("::").map(Into::into));
            self.paths.extend((path.len() > 1).then_some(path));
        }
        let (path, length) = leading_path(tokens);
        match (path.last().map(String::as_str), &tokens[length..]) {
            (Some("struct" | "enum" | "trait" | "type"), [Ident(name), ..]) => {
                self.types.insert(name.to_string());
            }
            (Some("fn"), [Ident(name), ..]) | (Some("macro_rules"), [_, Ident(name), ..]) => {
                self.callables.insert(name.to_string());
            }
            (Some("include_str" | "include_bytes"), [Punct(_), Group(argument), ..]) => {
                let argument = argument.stream().to_string();
                let literal = argument.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
                self.includes.extend(literal.map(str::to_owned));
            }
            (Some("impl"), after) if starts_item => {
                let end = after.iter().position(ends_item).unwrap_or(after.len());
                self.impl_headers.push(all_paths(&after[..end]));
            }
            _ => {}
        }
        self.identifiers.extend(path.iter().cloned());
        self.paths.extend((!path.is_empty()).then_some(path));
        length.max(1)
    }

    /// Reads the tree of a `use` declaration, below `prefix`.
    fn read_use(&mut self, tree: &[TokenTree], prefix: ItemPath, is_public: bool) -> Result<()> {
        let (own, length) = leading_path(tree);
        self.identifiers.extend(own.iter().cloned());
        let mut path = [prefix, own].concat();
        if path.len() > 1 && path[path.len() - 1] == "self" {
            path.pop();
        }
        let name = match &tree[length..] {
            [.., Group(branches)] => {
                let branches = Vec::from_iter(branches.stream());
                return branches
                    .split(|token| token.to_string() == ",")
                    .filter(|branch| !branch.is_empty())
                    .try_for_each(|branch| self.read_use(branch, path.clone(), is_public));
            }
            [.., Punct(_)] => {
                let is_local = matches!(path[0].as_str(), "crate" | "self" | "super" | RUNTIME);
                let is_enum = path[path.len() - 1].starts_with(char::is_uppercase);
                ensure!(is_enum || !is_local, "`use {}::*` hides what is used", path.join("::"));
                None
            }
            [.., Ident(alias)] => Some(alias.to_string()),
            _ => path.last().cloned(),
        };
        if let Some(name) = name {
            self.bindings.entry(name).or_default().push(path.clone());
        }
        self.paths.extend((!is_public).then_some(path));
        Ok(())
    }
}

/// Whether `tokens` start with this keyword or punctuation.
fn is(tokens: &[TokenTree], text: &str) -> bool {
    matches!(tokens.first(), Some(token @ (Ident(_) | Punct(_))) if token.to_string() == text)
}

fn ends_item(token: &TokenTree) -> bool {
    match token {
        Group(group) => group.delimiter() == Delimiter::Brace,
        other => other.to_string() == ";",
    }
}

/// The path `a::b::c` that `tokens` start with, and its number of tokens.
fn leading_path(tokens: &[TokenTree]) -> (ItemPath, usize) {
    let (mut path, mut rest) = (ItemPath::new(), tokens);
    while let [Ident(segment), after @ ..] = rest {
        path.push(segment.to_string());
        match after {
            [_, _, next @ ..] if is(after, ":") && is(&after[1..], ":") => rest = next,
            _ => return (path, tokens.len() - after.len()),
        }
    }
    (path, tokens.len() - rest.len())
}

fn all_paths(mut tokens: &[TokenTree]) -> BTreeSet<ItemPath> {
    let mut paths = BTreeSet::new();
    while !tokens.is_empty() {
        let (path, length) = leading_path(tokens);
        paths.extend((length > 0).then_some(path));
        tokens = &tokens[length.max(1)..];
    }
    paths
}

fn skip_visibility(tokens: &[TokenTree]) -> &[TokenTree] {
    let is_scope = |group: &proc_macro2::Group| {
        matches!(group.stream().to_string().split(' ').next(), Some("crate" | "super" | "in"))
    };
    match tokens {
        [_, Group(scope), rest @ ..] if is(tokens, "pub") && is_scope(scope) => rest,
        [_, rest @ ..] if is(tokens, "pub") => rest,
        _ => tokens,
    }
}

/// The tokens after a leading doc comment or `#[cfg(test)]` item, if there is one.
fn skip_doc_or_test(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    let ([Punct(hash), Group(attribute), rest @ ..]
    | [Punct(hash), Punct(_), Group(attribute), rest @ ..]) = tokens
    else {
        return None;
    };
    if hash.as_char() != '#' {
        return None;
    }
    let attribute = attribute.stream().to_string().replace(' ', "");
    if attribute.starts_with("doc=") {
        return Some(rest);
    }
    // On a field or a match arm the end is not found this way, so those count as code.
    let is_item = ["mod", "use", "fn", "impl"].iter().any(|word| is(skip_visibility(rest), word));
    let end = rest.iter().position(ends_item).filter(|_| attribute == "cfg(test)" && is_item)?;
    let rest = &rest[end + 1..];
    Some(if is(rest, ";") { &rest[1..] } else { rest })
}
