//! The native libraries that this process has loaded, which need not be those of its build.

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fmt, fs, io};

unsafe extern "C" {
    /// The major, minor and patch versions are its three highest bytes.
    safe fn aoti_torch_abi_version() -> u64;
    safe fn XGBoostVersion(major: &mut c_int, minor: &mut c_int, patch: &mut c_int);
}

pub static LIBTORCH: LazyLock<Library> = LazyLock::new(|| {
    let [major, minor, patch, ..] = aoti_torch_abi_version().to_be_bytes();
    Library::containing(aoti_torch_abi_version as _, &format!("{major}.{minor}.{patch}"))
});

pub static XGBOOST: LazyLock<Library> = LazyLock::new(|| {
    let (mut major, mut minor, mut patch) = (0, 0, 0);
    XGBoostVersion(&mut major, &mut minor, &mut patch);
    Library::containing(XGBoostVersion as _, &format!("{major}.{minor}.{patch}"))
});

pub struct Library {
    /// Its [`build_id`].
    pub build: String,
    path: PathBuf,
}

impl Library {
    fn containing(function: *const c_void, version: &str) -> Self {
        let mut info = MaybeUninit::uninit();
        // SAFETY: on success, `dladdr` fills `info`, whose file name is a C string that lives as
        // long as the library is loaded.
        let name = unsafe {
            assert_ne!(libc::dladdr(function, info.as_mut_ptr()), 0, "the function is loaded");
            CStr::from_ptr(info.assume_init().dli_fname)
        };
        let path = PathBuf::from(OsStr::from_bytes(name.to_bytes()));
        Self { build: build_id(version, &path).expect("a loaded library has a file"), path }
    }
}

impl fmt::Display for Library {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}, from {}", self.build, self.path.display())
    }
}

/// Loads libtorch's CUDA library, if it has one and the linker has not. No symbol of that library is
/// referenced, but loading it enables CUDA, provided that nothing has asked for a GPU yet.
pub fn load_cuda() -> Result<(), String> {
    let file = LIBTORCH.path.with_file_name("libtorch_cuda.so");
    let Some(path) = CString::new(file.as_os_str().as_bytes()).ok().filter(|_| file.exists())
    else {
        return Ok(());
    };
    // SAFETY: the path is a C string, and after a failure `dlerror` returns one.
    unsafe {
        match libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL).is_null() {
            true => Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned()),
            false => Ok(()),
        }
    }
}

/// A version with its file's size, which tells builds apart: conda-forge's and PyPI's, CPU and CUDA.
pub fn build_id(version: &str, file: &Path) -> io::Result<String> {
    Ok(format!("{version}+{:x}", fs::metadata(file)?.len()))
}
