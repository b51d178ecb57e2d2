//! The crate's modules, and which of them each one depends on.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use proc_macro2::TokenStream;

use super::parse::{ItemPath, Module, RUNTIME};

/// A module's path from the crate's root, such as `["nn", "layers"]`.
pub type ModulePath = Vec<String>;

/// An item: the module that defines it, and its name there.
pub type Definition = (ModulePath, String);

#[derive(Default)]
pub struct ModuleGraph {
    pub modules: BTreeMap<ModulePath, Module>,
    /// The files that the source includes with a macro.
    pub included: Vec<PathBuf>,
}

impl ModuleGraph {
    /// Reads the library in the folder `source`, and any runtime beside it, following their `mod`
    /// declarations.
    pub fn read(source: &Path) -> Result<Self> {
        let mut graph = Self::default();
        graph.read_file(&source.join("lib.rs"), ModulePath::new())?;
        let runtime = source.with_file_name("runtime/src/lib.rs");
        if runtime.exists() {
            graph.read_file(&runtime, vec![RUNTIME.into()])?;
        }
        Ok(graph)
    }

    fn read_file(&mut self, file: &Path, path: ModulePath) -> Result<()> {
        let read = || fs::read_to_string(file)?.parse().map_err(|error| anyhow!("{error}"));
        let added = read().and_then(|tokens| self.add(tokens, file, path));
        added.with_context(|| file.display().to_string())
    }

    fn add(&mut self, tokens: TokenStream, file: &Path, path: ModulePath) -> Result<()> {
        let mut module = Module::parse(tokens)?;
        for name in &module.includes {
            let included = file.with_file_name(name);
            module.tokens.update(&fs::read(&included).with_context(|| name.clone())?);
            self.included.push(included);
        }
        for (name, body) in module.children.drain(..) {
            let child = child_of(&path, &name);
            let is_root = file.ends_with("lib.rs") || file.ends_with("mod.rs");
            let stem = if is_root {
                file.with_file_name(&name)
            } else {
                file.with_extension("").join(&name)
            };
            match body {
                Some(tokens) => self.add(tokens, file, child)?,
                None if stem.join("mod.rs").exists() => {
                    self.read_file(&stem.join("mod.rs"), child)?
                }
                None => self.read_file(&stem.with_extension("rs"), child)?,
            }
        }
        self.modules.insert(path, module);
        Ok(())
    }

    /// The items of other modules that this one names, traced through re-exports.
    pub fn imports(&self, module: &ModulePath) -> BTreeSet<Definition> {
        self.foreign_items(module, &self.modules[module].paths)
    }

    /// The modules that each module depends on directly.
    ///
    /// A method can be called without importing the module of its `impl` block. So a block that
    /// names none of its own module's types is also a dependency of the types that it does name.
    pub fn dependencies(&self) -> BTreeMap<ModulePath, BTreeSet<ModulePath>> {
        let mut edges = BTreeMap::<_, BTreeSet<_>>::new();
        for (path, module) in &self.modules {
            let imported = self.imports(path).into_iter().map(|(owner, _)| owner);
            edges.entry(path.clone()).or_default().extend(imported);

            let is_own = |name: &ItemPath| module.types.contains(&name[0]);
            for header in module.impl_headers.iter().filter(|header| !header.iter().any(is_own)) {
                for (owner, _) in self.foreign_items(path, header) {
                    edges.entry(owner).or_default().insert(path.clone());
                }
            }
        }
        edges
    }

    fn foreign_items(&self, from: &ModulePath, paths: &BTreeSet<ItemPath>) -> BTreeSet<Definition> {
        let items = paths.iter().flat_map(|path| self.resolve(from, path));
        items.filter(|(owner, _)| owner != from).collect()
    }

    /// The items that `path` may name inside `module`: several if a name is imported more than
    /// once, and none if it names a module. Another crate's item counts as its importer's.
    fn resolve(&self, module: &ModulePath, path: &[String]) -> Vec<Definition> {
        let [name, rest @ ..] = path else { return Vec::new() };
        match name.as_str() {
            "crate" if module.first().is_none_or(|first| first != RUNTIME) => {
                return self.resolve(&ModulePath::new(), rest);
            }
            "crate" | RUNTIME => return self.resolve(&vec![RUNTIME.into()], rest),
            "self" => return self.resolve(module, rest),
            "super" => return self.resolve(&module[..module.len() - 1].to_vec(), rest),
            _ => {}
        }
        let child = child_of(module, name);
        let is_child = self.modules.contains_key(&child);
        if is_child && !rest.is_empty() {
            return self.resolve(&child, rest);
        }
        let Module { bindings, callables, .. } = &self.modules[module];
        // `use name` and `use name::name` refer to a macro or another crate, unless to a submodule.
        let is_import = |target: &&ItemPath| target[0] != *name || (is_child && target.len() > 1);
        let targets = Vec::from_iter(bindings.get(name).into_iter().flatten().filter(is_import));
        if targets.is_empty() && (!is_child || callables.contains(name)) {
            return vec![(module.clone(), name.clone())];
        }
        let follow = |target: &ItemPath| self.resolve(module, &[target, rest].concat());
        targets.into_iter().flat_map(follow).collect()
    }
}

fn child_of(parent: &[String], name: &str) -> ModulePath {
    parent.iter().map(String::as_str).chain([name]).map(str::to_owned).collect()
}
