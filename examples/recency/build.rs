//! Lets the program find the native libraries that `cb` is linked with.

fn main() {
    let folders = std::env::var("DEP_CB_NATIVE_RPATH").expect("cb's build script exports it");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{folders}");
}
