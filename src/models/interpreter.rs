//! The user's Python interpreter, for a model that runs in it.

use std::collections::BTreeMap;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::{env, fmt, io};

use anyhow::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::error::{bad_input, require};

/// Reads PyTorch's version without importing it, which would add seconds to a cached run.
const INSTALLATION: &str = "
import importlib.util, json, pathlib, platform, runpy, sys
if sys.version_info < (3, 9):
    sys.exit('it is Python ' + platform.python_version() + ', and 3.9 or later is needed')
specs = {name: importlib.util.find_spec(name) for name in ['torch', 'numpy']}
missing = [name for name, spec in specs.items() if not (spec and spec.origin)]
if missing:
    sys.exit('it has no module ' + ' or '.join(missing))
torch = runpy.run_path(str(pathlib.Path(specs['torch'].origin).with_name('version.py')))
versions = 'Python ' + platform.python_version() + ', PyTorch ' + torch['__version__']
print(json.dumps({'versions': versions, 'search_path': sys.path}))";
/// Runs a kernel, since a build may see a card that it has no kernels for.
const HAS_GPU: &str = "import torch; print(torch.ones(1, device='cuda').add(1).item() == 2)";

/// Which Python an interpreter is. This is part of a model's key.
#[derive(Clone, Serialize, Deserialize)]
pub struct Installation {
    /// Those of Python and PyTorch.
    pub versions: String,
    /// Where it looks for packages.
    search_path: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Interpreter(PathBuf);

impl Interpreter {
    /// The interpreter that `model.python` names, or else the default one. A saved model has no
    /// `source_dir`, and uses the default too if its own is not on this machine.
    pub fn find(configured: Option<&Path>, source_dir: Option<&Path>) -> Self {
        let is_bare = |name: &Path| name.components().count() == 1;
        let configured = configured.and_then(|name| match source_dir {
            _ if is_bare(name) => Some(name.to_owned()),
            Some(folder) => Some(folder.join(name)),
            None => (name.is_absolute() && name.exists()).then(|| name.to_owned()),
        });
        let chosen = || {
            let name = PathBuf::from(env::var_os("CB_PYTHON").filter(|name| !name.is_empty())?);
            if is_bare(&name) { Some(name) } else { path::absolute(name).ok() }
        };
        Self(configured.or_else(chosen).unwrap_or_else(|| "python3".into()))
    }

    /// Whether `name` is relative to a folder, rather than absolute or looked for on the PATH.
    pub fn is_relative(name: &Path) -> bool {
        name.is_relative() && name.components().count() > 1
    }

    /// A command that runs `code`, in a folder with no module that could shadow an installed one.
    pub fn command(&self, code: &str) -> Command {
        let mut command = Command::new(&self.0);
        command.args(["-u", "-c", code]).current_dir("/").env("PYTHONHASHSEED", "0");
        // Relative entries are meant from the folder that `cb` was started in.
        if let Some(folders) = env::var_os("PYTHONPATH") {
            let folders =
                env::split_paths(&folders).filter_map(|folder| path::absolute(folder).ok());
            command.envs(env::join_paths(folders).map(|folders| ("PYTHONPATH", folders)));
        }
        command
    }

    pub fn start_error(&self, error: &io::Error) -> Error {
        bad_input!(
            "cannot start `{self}`: {error}; `model.python` or CB_PYTHON names the interpreter"
        )
    }

    pub fn installation(&self) -> Result<Installation> {
        Ok(serde_json::from_str(&self.evaluate(INSTALLATION)?)?)
    }

    pub fn has_gpu(&self) -> bool {
        self.evaluate(HAS_GPU).is_ok_and(|answer| answer == "True")
    }

    /// The last line that `code` prints. It runs once for each interpreter.
    fn evaluate(&self, code: &'static str) -> Result<String> {
        static ANSWERS: Mutex<BTreeMap<(Interpreter, &str), String>> = Mutex::new(BTreeMap::new());
        let (mut answers, question) = (ANSWERS.lock().unwrap(), (self.clone(), code));
        if let Some(answer) = answers.get(&question) {
            return Ok(answer.clone());
        }
        let output = self.command(code).stdin(Stdio::null()).output();
        let output = output.map_err(|error| self.start_error(&error))?;
        let last_line =
            |bytes| String::from_utf8_lossy(bytes).lines().last().unwrap_or_default().to_owned();
        require!(
            output.status.success(),
            "`{self}` cannot run a PyTorch module: {}. Run `{self} -m pip install torch numpy`, or \
             name another interpreter in `model.python` or CB_PYTHON",
            last_line(&output.stderr)
        );
        Ok(answers.entry(question).or_insert(last_line(&output.stdout)).clone())
    }
}

impl fmt::Display for Interpreter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(formatter)
    }
}
