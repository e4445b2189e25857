//! What MoltenVK does with a shader before Apple's compiler gets it.

use spirv_cross2::compile::CompilableTarget;
use spirv_cross2::compile::msl::MslVersion;
use spirv_cross2::targets::Msl;
use spirv_cross2::{Compiler, Module};

#[test]
fn spirv_cross_translates_every_shader_to_metal() {
    let mut options = Msl::options();
    // That of macOS 15. Before it, a fence becomes a barrier, which `is_last` may not have.
    options.version = MslVersion::new(3, 2, 0);
    let mut failures = Vec::new();
    for (name, words) in crate::shaders() {
        match Compiler::<Msl>::new(Module::from_words(&words)).and_then(|it| it.compile(&options)) {
            Ok(source) => assert!(source.to_string().contains("kernel void main0("), "{name}"),
            Err(error) => failures.push(format!("{name}: {error}")),
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
