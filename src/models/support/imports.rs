//! Finds the local source files that a user's program loads, by reading its code.
//!
//! It errs towards including a file: an extra one costs a rerun, and a missing one a stale result.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use crate::models::sources::Sources;

const SCRIPT_EXTENSIONS: [&str; 8] = ["py", "R", "r", "jl", "sh", "js", "rb", "pl"];
/// A statement with one of these words may name a module without its file's extension.
const IMPORT_WORDS: [&str; 5] =
    ["import", "import_module", "__import__", "require", "require_relative"];

pub fn has_script_extension(path: &Path) -> bool {
    path.extension().is_some_and(|found| SCRIPT_EXTENSIONS.iter().any(|known| found == *known))
}

/// Adds the files that `sources` load, directly or not, and those that `arguments` name as modules
/// or load as inline code.
pub fn add_imported_files<'a>(sources: &mut Sources, arguments: impl Iterator<Item = &'a str>) {
    let mut references = References::default();
    references.folders.insert(PathBuf::new());
    references.folders.extend(env::var_os("PYTHONPATH").iter().flat_map(env::split_paths));
    for argument in arguments {
        references.modules.insert((PathBuf::new(), argument.to_owned()));
        references.scan(argument, Path::new(""));
    }

    // A file can add a folder to the search path, so every reference is resolved again each time.
    let mut scanned = BTreeSet::new();
    loop {
        let imported = references.resolve(&sources.source_dir);
        sources.names.extend(imported);
        let new = Vec::from_iter(sources.names.difference(&scanned).cloned());
        if new.is_empty() {
            return;
        }
        for name in new {
            if (has_script_extension(&name) || name.extension().is_none())
                && let Ok(bytes) = fs::read(sources.source_dir.join(&name))
            {
                let folder = name.parent().unwrap_or(Path::new(""));
                references.folders.insert(folder.into());
                references.scan(&String::from_utf8_lossy(&bytes), folder);
            }
            scanned.insert(name);
        }
    }
}

/// What some code may refer to. Paths are relative to the program's working directory.
#[derive(Default)]
struct References {
    /// Where modules are searched for.
    folders: BTreeSet<PathBuf>,
    /// Each module's name or file's path, with the folder of the file that names it.
    modules: BTreeSet<(PathBuf, String)>,
}

impl References {
    fn scan(&mut self, code: &str, folder: &Path) {
        let is_in_word = |c: char| c.is_alphanumeric() || "_./-".contains(c);
        for statement in statements(code) {
            let words = statement.split(|c| !is_in_word(c)).filter(|word| !word.is_empty());
            let words = Vec::from_iter(words);
            // In `"$HERE/lib.sh"` the path is relative.
            let files = words.iter().filter(|word| has_script_extension(Path::new(word)));
            let mut names = Vec::from_iter(files.flat_map(|&file| {
                [file, file.split_once('/').map_or(file, |(_, rest)| rest)].map(str::to_owned)
            }));

            let is_import = |word: &&str| word.split('.').any(|part| IMPORT_WORDS.contains(&part));
            if words.iter().any(is_import) || words.contains(&"-m") {
                names.extend(words.iter().map(|&word| word.to_owned()));
                // In `from package import name`, the name may be a submodule.
                if let Some(from) = words.iter().position(|&word| word == "from")
                    && let [package, members @ ..] = &words[from + 1..]
                {
                    let dot = if package.ends_with('.') { "" } else { "." };
                    names.extend(members.iter().map(|member| format!("{package}{dot}{member}")));
                }
            }
            self.modules.extend(names.into_iter().map(|name| (folder.into(), name)));

            if statement.contains("sys.path") {
                let literals = statement.split(['"', '\'']).skip(1).step_by(2);
                let path = PathBuf::from_iter(literals);
                // It may start from the working directory, or from the file's folder or its parent.
                let starts = [PathBuf::new(), folder.into(), folder.join("..")];
                self.folders.extend(starts.map(|start| normalise(&start.join(&path))));
            }
        }
    }

    /// The source files that exist for these references.
    fn resolve(&self, working_dir: &Path) -> BTreeSet<PathBuf> {
        let is_local = |folder: &&PathBuf| !holds_installed_packages(&working_dir.join(folder));
        let folders = Vec::from_iter(self.folders.iter().filter(is_local));
        let mut found = BTreeSet::new();
        for (origin, name) in &self.modules {
            let module = name.trim_start_matches('.');
            // Python's `..module` is in the parent of the importing file's folder.
            let package = origin.join("../".repeat((name.len() - module.len()).saturating_sub(1)));
            for folder in folders.iter().copied().chain([&package]) {
                let candidates = candidates(folder, name, module).map(|path| normalise(&path));
                found.extend(candidates.filter(|path| working_dir.join(path).is_file()));
            }
        }
        found
    }
}

/// The files in `folder` that `name` may mean as a path, or `module` as a dotted Python name.
fn candidates(folder: &Path, name: &str, module: &str) -> impl Iterator<Item = PathBuf> {
    let mut paths = vec![folder.join(name)];
    paths.extend(["js", "rb"].map(|extension| folder.join(format!("{name}.{extension}"))));
    let mut prefix = folder.to_owned();
    for part in module.split('.').filter(|part| !part.is_empty()) {
        prefix.push(part);
        paths.extend([prefix.with_added_extension("py"), prefix.join("__init__.py")]);
    }
    paths.extend((prefix != folder).then(|| prefix.join("__main__.py")));
    paths.into_iter().filter(|path| has_script_extension(path))
}

/// The code's lines without comment lines, joined where a `\` or an import's `(` continues one.
fn statements(code: &str) -> Vec<String> {
    let mut statements: Vec<String> = Vec::new();
    let is_open = |statement: &&mut String| {
        statement.ends_with('\\')
            || ((statement.starts_with("from ") || statement.starts_with("sys.path"))
                && statement.matches('(').count() > statement.matches(')').count())
    };
    for line in code.lines().map(str::trim).filter(|line| !line.starts_with('#')) {
        match statements.last_mut().filter(is_open) {
            Some(statement) => statement.extend([" ", line]),
            None => statements.push(line.into()),
        }
    }
    statements
}

fn holds_installed_packages(folder: &Path) -> bool {
    let mut entries = folder.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| entry.path().extension().is_some_and(|extension| extension == "dist-info"))
}

/// The path without `.`, and without any `..` that follows a name.
fn normalise(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if result.file_name().is_some() => drop(result.pop()),
            other => result.push(other),
        }
    }
    result
}
