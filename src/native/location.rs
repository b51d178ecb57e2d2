//! Where the libraries' files are: beside the program in a wheel, or else where the build found them.

use std::env;
use std::path::{Path, PathBuf};

/// The folder of a libtorch with CUDA, in place of the wheel's own.
const CUDA_LIBTORCH: &str = "CB_CUDA_LIBTORCH";
/// NVIDIA's libraries, where that libtorch would not find them.
const NVIDIA_LIBRARIES: &str = "CB_NVIDIA_LIBRARIES";

/// The wheel's launcher sets these, and a worker on another machine needs them too.
pub const LOCATION_VARIABLES: [&str; 2] = [CUDA_LIBTORCH, NVIDIA_LIBRARIES];

/// `python/hatch_build.py` fills the folder `cb-native`.
fn locate(built: &str) -> PathBuf {
    let bundle = env::current_exe().map(|program| program.with_file_name("cb-native"));
    let (bundle, built) = (bundle.ok().filter(|folder| folder.is_dir()), Path::new(built));
    bundle.zip(built.file_name()).map_or_else(|| built.into(), |(folder, name)| folder.join(name))
}

pub fn libtorch() -> PathBuf {
    let with_cuda = env::var_os(CUDA_LIBTORCH).map(|it| Path::new(&it).join("libtorch_cpu.so"));
    with_cuda.unwrap_or_else(|| locate(env!("CB_BUILT_LIBTORCH")))
}

/// The C functions that tch calls.
pub fn bindings() -> PathBuf {
    locate(env!("CB_BUILT_BINDINGS"))
}

pub fn xgboost() -> PathBuf {
    locate(env!("CB_BUILT_XGBOOST"))
}

/// conda-forge's C++ library, if there is one. A process has only one, and the system's may be too old.
pub fn cpp_library() -> Option<PathBuf> {
    let beside = [locate(env!("CB_BUILT_LIBTORCH")), xgboost()];
    beside.map(|file| file.with_file_name("libstdc++.so.6")).into_iter().find(|file| file.exists())
}

pub fn nvidia_libraries() -> Vec<PathBuf> {
    env::var_os(NVIDIA_LIBRARIES).iter().flat_map(env::split_paths).collect()
}
