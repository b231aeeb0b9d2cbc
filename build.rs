//! Builds the keeper program into `OUT_DIR`, from where maturin packs it into the wheel.

use std::{env, fs, path::PathBuf, process::Command};

const KEEPER: &str = "proctree-keeper";

fn main() {
    pyo3_build_config::use_pyo3_cfgs();
    for input in ["src/core", "src/keeper", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }
    if env::var_os("CARGO_CFG_UNIX").is_none() {
        return;
    }
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("cargo did not set {name}"));
    let (out, target) = (PathBuf::from(variable("OUT_DIR")), variable("TARGET"));

    let mut cargo = Command::new(variable("CARGO"));
    cargo
        .args(["rustc", "--package", KEEPER, "--bin", KEEPER])
        .args(["--features", "program", "--profile", "keeper"])
        .args(["--target", &target, "--target-dir"])
        .arg(out.join("build"))
        // The extension's flags and lint driver do not suit a program without a C library.
        .env("CARGO_ENCODED_RUSTFLAGS", "")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .arg("--");
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        cargo.arg(format!("-Clinker={linker}"));
    }
    if variable("CARGO_CFG_TARGET_OS") == "linux" {
        // No loader, no start files and no relocations: the exec costs a few page faults.
        cargo.args([
            "-Crelocation-model=static",
            "-Clink-args=-static -nostartfiles -nostdlib -Wl,-z,norelro",
        ]);
    }
    if variable("CARGO_CFG_TARGET_ENV") == "musl" {
        cargo.arg("-Clink-self-contained=no"); // Otherwise rustc adds start files of its own.
    }
    let status = cargo.status().expect("cargo could not be run");
    assert!(status.success(), "the keeper did not build");

    let built = out.join("build").join(target).join("keeper").join(KEEPER);
    fs::copy(built, out.join(KEEPER)).expect("the keeper could not be copied");
}
