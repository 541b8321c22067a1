fn main() {
    // Worker threads and a fork handler outlive any `dlclose`, so the code must stay mapped.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // Without this, the library's uses of its own `cl*` exports would bind to the loader's.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic");
    println!("cargo::rerun-if-changed=build.rs");
}
