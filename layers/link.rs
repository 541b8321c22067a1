//! The layers' build script. A loader closes them at exit, while a driver's threads may still be calling back.

fn main() {
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=../link.rs");
}
