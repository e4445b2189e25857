//! Gives the shared library the habits of a driver.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // Once a library of this name is loaded, from any path, `dlopen("libcuda.so.1")` finds it.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1");
        // Clients open and close the library to see if it is there. The GPU must outlive that.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}
