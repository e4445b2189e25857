//! Prints the folder to put on `LD_LIBRARY_PATH`, or on Windows `PATH`. `cargo xtask cuda-sim` runs this.

fn main() {
    println!("{}", cuda_sim::testing::library_dir().display());
}
