//! Identifies and loads each library.

use std::error::Error;
use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fmt, fs, io, process};

use libloading::Library;
use rustix::process::getpid;

use super::location;
use super::openmp::unregister_openmp;

unsafe extern "C" {
    safe fn XGBoostVersion(major: &mut c_int, minor: &mut c_int, patch: &mut c_int);
}

/// Reading this does not load it.
pub static LIBTORCH: LazyLock<Build> =
    LazyLock::new(|| Build::of(location::libtorch(), env!("CB_BUILT_LIBTORCH_VERSION")));

pub static XGBOOST: LazyLock<Build> = LazyLock::new(|| {
    let (mut major, mut minor, mut patch) = (0, 0, 0);
    XGBoostVersion(&mut major, &mut minor, &mut patch);
    Build::of(location::xgboost(), &format!("{major}.{minor}.{patch}"))
});

/// Which build of a library this process uses.
pub struct Build {
    /// Its [`build_id`].
    pub id: String,
    path: PathBuf,
}

impl Build {
    fn of(path: PathBuf, version: &str) -> Self {
        Self { id: build_id(version, &path).unwrap_or_else(|error| fail(&path, &error)), path }
    }
}

impl fmt::Display for Build {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}, from {}", self.id, self.path.display())
    }
}

/// A version with its file's size, which tells builds apart: conda-forge's and PyPI's, CPU and CUDA.
pub fn build_id(version: &str, file: &Path) -> io::Result<String> {
    Ok(format!("{version}+{:x}", fs::metadata(file)?.len()))
}

pub(super) static LOADED_BINDINGS: LazyLock<&Library> = LazyLock::new(|| {
    let libtorch = location::libtorch();
    let needed = location::cpp_library().into_iter().chain(location::nvidia_libraries());
    // One that is missed here is named by the library that needs it.
    needed.for_each(|file| _ = load(&file));
    require(&libtorch);
    // Nothing refers to this library, but loading it enables CUDA.
    let cuda = libtorch.with_file_name("libtorch_cuda.so");
    if let Some(Err(error)) = cuda.exists().then(|| load(&cuda)) {
        eprintln!("warning: no GPU can be used, since {}", cause(&cuda, &error));
    }
    require(&location::bindings())
});

pub(super) static LOADED_XGBOOST: LazyLock<&Library> = LazyLock::new(|| {
    location::cpp_library().inspect(|file| _ = load(file));
    require(&location::xgboost())
});

/// Loads both now, for the processes that are forked from this one.
pub fn load_libraries() {
    LazyLock::force(&LOADED_BINDINGS);
    LazyLock::force(&LOADED_XGBOOST);
}

fn load(file: &Path) -> Result<&'static Library, libloading::Error> {
    // SAFETY: these libraries may be initialised on any thread, and are never unloaded.
    let library = unsafe { Library::new(file) }?;
    unregister_openmp(getpid());
    Ok(Box::leak(Box::new(library)))
}

fn require(file: &Path) -> &'static Library {
    load(file).unwrap_or_else(|error| fail(file, &error))
}

fn cause(file: &Path, error: &dyn Error) -> String {
    format!("{} cannot be loaded: {}", file.display(), error.source().unwrap_or(error))
}

/// The caller is a C function's stub, which has no way to return an error.
fn fail(file: &Path, error: &dyn Error) -> ! {
    eprintln!("error: {}\nInstall cb again.", cause(file, error));
    process::exit(1)
}
