//! Starts a job's programs, and turns what they did into dependencies.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{env, fs, io};

use tempfile::TempDir;

use super::dependency::{Dependency, Reads, Stamp};
use super::installation::{Installations, python_source};
use super::process::{Event, Listener, Process};
use super::syscalls::{self, Access};
use super::variables;

/// These describe the machine, and not the model.
const MACHINE_FOLDERS: [&str; 7] =
    ["/proc", "/sys", "/dev", "/run", "/etc", "/var/run", "/var/cache"];
/// A commit, or another program's import, changes these and no result.
const BOOKKEEPING_FOLDERS: [&str; 2] = [".git", "__pycache__"];
const SCRIPT_EXTENSIONS: [&str; 10] = ["py", "R", "r", "jl", "sh", "bash", "js", "mjs", "rb", "pl"];

pub struct Observer {
    /// The folder that the user's programs run in, unless they are a saved model's copies.
    working_dir: Option<PathBuf>,
    /// Folders whose content is keyed in another way.
    ignored: Vec<PathBuf>,
    log: Arc<Mutex<Log>>,
}

#[derive(Default)]
struct Log {
    paths: BTreeMap<PathBuf, Use>,
    executables: BTreeSet<PathBuf>,
    /// The dependencies that are not paths.
    others: BTreeSet<Dependency>,
    python_hook: Option<TempDir>,
}

struct Use {
    /// The strongest access so far.
    access: Access,
    /// The file before the first access.
    stamp: Option<Stamp>,
}

impl Log {
    fn record(&mut self, event: Event) {
        match event {
            Event::Access(path, access) => self.record_access(path, access),
            Event::Exec(process) => {
                let arguments = fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
                let arguments = String::from_utf8_lossy(&arguments);
                let name = arguments.split('\0').next().filter(|name| !name.contains('/'));
                self.others.extend(name.map(|name| Dependency::Program(name.to_owned())));
                if let Ok(executable) = fs::read_link(format!("/proc/{process}/exe")) {
                    self.executables.insert(executable.clone());
                    self.record_access(executable, Access::Read);
                }
            }
            Event::Hidden => _ = self.others.insert(Dependency::Unknown),
        }
    }

    fn record_access(&mut self, path: PathBuf, access: Access) {
        if let Ok(name) = path.strip_prefix(variables::REPORTS_DIR) {
            return self.others.extend(as_variables([&*name.to_string_lossy()]));
        }
        let path = python_source(&path).filter(|_| access == Access::Read).unwrap_or(path);
        let first = |path: &PathBuf| Use { access, stamp: Stamp::of(path) };
        let seen = self.paths.entry(path).or_insert_with_key(first);
        seen.access = seen.access.max(access);
    }
}

impl Observer {
    pub fn new(working_dir: Option<&Path>, cache: &Path) -> Self {
        let machine = MACHINE_FOLDERS.into_iter().map(PathBuf::from);
        let ignored = machine.chain([cache.to_owned()]).chain(cache.canonicalize()).collect();
        Self { working_dir: working_dir.map(Path::to_owned), ignored, log: Arc::default() }
    }

    /// Whether a file's name marks it as a script.
    pub fn is_script(path: &Path) -> bool {
        path.extension().is_some_and(|found| SCRIPT_EXTENSIONS.iter().any(|known| found == *known))
    }

    /// Starts a program, and observes it and the programs that it starts.
    pub fn spawn(&self, mut command: Command) -> io::Result<Process> {
        self.prepare(&mut command)?;
        for argument in command.get_args() {
            let argument = argument.to_string_lossy();
            self.log
                .lock()
                .unwrap()
                .others
                .extend(as_variables(variables::mentioned_in(&argument)));
        }
        Process::spawn_with(command, Some(self.listener()))
    }

    /// Makes a command report the variables that Python reads. Returns its `PYTHONPATH`.
    pub fn prepare(&self, command: &mut Command) -> io::Result<OsString> {
        let mut log = self.log.lock().unwrap();
        log.others.extend(as_variables(variables::SEARCH_PATHS));
        let hook = log.python_hook.take().map_or_else(variables::write_python_hook, Ok)?;
        Ok(variables::add_python_hook(command, log.python_hook.insert(hook).path()))
    }

    /// Observes a process that a prepared command has forked, and that has `loaded` these files so far.
    /// It must then install the [`Observer::filter`].
    pub fn attach(&self, id: i32, loaded: Vec<PathBuf>) -> io::Result<Process> {
        let (process, listener) = (Process::attach(id, self.listener())?, self.listener());
        listener(Event::Exec(id));
        loaded.into_iter().for_each(|file| listener(Event::Access(file, Access::Read)));
        Ok(process)
    }

    /// The bytes of the seccomp program that stops a process at each call with a path.
    pub fn filter() -> Vec<u8> {
        let bytes = |it: libc::sock_filter| {
            [&it.code.to_ne_bytes()[..], &[it.jt, it.jf], &it.k.to_ne_bytes()].concat()
        };
        syscalls::filter().into_iter().flat_map(bytes).collect()
    }

    fn listener(&self) -> Listener {
        let log = Arc::clone(&self.log);
        Box::new(move |event| log.lock().unwrap().record(event))
    }

    /// What the programs have read so far.
    pub fn reads(&self) -> Reads {
        let (log, working_dir) = (self.log.lock().unwrap(), self.working_dir.as_deref());
        let mut installations = Installations::default();
        for executable in &log.executables {
            installations.add(executable, working_dir.unwrap_or(Path::new("/")));
        }
        let mut reads = Reads { dependencies: log.others.clone(), files: BTreeMap::new() };
        for (path, used) in &log.paths {
            let is_hook = log.python_hook.as_ref().is_some_and(|hook| path.starts_with(hook));
            if is_hook || self.ignores(path) || used.is_output(path) {
                continue;
            }
            if !installations.contain(path, working_dir) {
                self.add_own(path, used, &mut reads);
            } else if used.access > Access::Probe && used.stamp.is_some() {
                reads.dependencies.insert(Dependency::Installed(path.clone()));
            }
        }
        reads
    }

    fn ignores(&self, path: &Path) -> bool {
        let inside = self.inside(path);
        path.to_str().is_none()
            || BOOKKEEPING_FOLDERS.iter().any(|name| path.iter().any(|part| part == *name))
            || self.ignored.iter().any(|folder| {
                // A project may itself lie in such a folder, as on a drive in `/run/media`.
                path.starts_with(folder) && (inside.is_none() || self.inside(folder).is_some())
            })
    }

    /// A path relative to the working folder, if it is in there.
    fn inside<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.strip_prefix(self.working_dir.as_ref()?).ok()
    }

    /// Adds the dependencies on a path that is not a part of installed software.
    fn add_own(&self, path: &Path, used: &Use, reads: &mut Reads) {
        let (inside, is_opened) = (self.inside(path), used.access > Access::Probe);
        let name = inside.unwrap_or(path).to_owned();
        let dependency = match used.stamp {
            Some(stamp) if is_opened => {
                reads.files.insert(path.to_owned(), stamp);
                let script = read_script(path).unwrap_or_default();
                reads.dependencies.extend(as_variables(variables::mentioned_in(&script)));
                Dependency::File(name)
            }
            None if is_opened && self.is_data_folder(path) => Dependency::Listing(name),
            _ if inside.is_some() => Dependency::Presence(name),
            _ => return,
        };
        reads.dependencies.insert(dependency);
        reads.dependencies.extend(inside.is_none().then_some(Dependency::WorkingDir));
    }

    /// Whether a folder's names are data. Python lists every folder that it imports from, and new
    /// results appear in the working folder.
    fn is_data_folder(&self, folder: &Path) -> bool {
        let is_module =
            |entry: fs::DirEntry| entry.path().extension().is_some_and(|end| end == "py");
        let working_dir = self.working_dir.as_deref().unwrap_or(Path::new("/"));
        !working_dir.starts_with(folder)
            && folder != env::temp_dir()
            && folder.read_dir().is_ok_and(|entries| !entries.flatten().any(is_module))
    }
}

impl Use {
    /// Whether the programs wrote the file themselves.
    fn is_output(&self, path: &Path) -> bool {
        match self.access {
            Access::Probe | Access::Read => false,
            Access::ReadWrite => self.stamp.is_none() || self.stamp != Stamp::of(path),
            Access::Write => true,
        }
    }
}

fn as_variables<'a>(names: impl IntoIterator<Item = &'a str>) -> impl Iterator<Item = Dependency> {
    let names = names.into_iter().filter(|name| variables::can_affect_a_result(name));
    names.map(|name| Dependency::Variable(name.to_owned()))
}

/// The text of a file that has a script's extension, or none at all.
fn read_script(path: &Path) -> Option<String> {
    const MAX_BYTES: u64 = 1 << 20;
    let may_be_script = Observer::is_script(path) || path.extension().is_none();
    (may_be_script && path.metadata().ok()?.len() <= MAX_BYTES)
        .then(|| fs::read_to_string(path).ok())?
}
