//! The launchers against the shaders' source.

use std::fs;

use lodger_model::RUNNABLE_TYPES;

use super::shaders::SHADERS;
use crate::gpu::launchers::{SIGNATURES, STRUCTURES};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/vulkan/shaders");

/// A file, with the ones that it includes in place.
fn source(name: &str) -> String {
    let text = fs::read_to_string(format!("{FOLDER}/{name}")).unwrap_or_default();
    let included = |line: &str| Some(source(line.strip_prefix("#include ")?.trim_matches('"')));
    text.lines().map(|line| included(line).unwrap_or(format!("{line}\n"))).collect()
}

/// The names and types that the block after `start` declares, as Rust has them.
fn declared(source: &str, start: &str) -> Option<Vec<(String, String)>> {
    let body = source.split_once(&format!("{start} {{"))?.1.split_once('}')?.0;
    let lines = body.split(';').filter_map(|line| line.trim().split_once(' '));
    let fields = lines.flat_map(|(ty, names)| names.split(", ").map(move |name| (name, ty)));
    let in_rust = |(name, ty): (&str, &str)| match (name.split_once("_and_"), ty) {
        (Some((low, high)), "uint") => {
            vec![(low.into(), "u16".into()), (high.into(), "u16".into())]
        }
        _ => {
            let is_structure = ty == "Matrix" || STRUCTURES.iter().any(|it| it.0 == ty);
            let scalar = [("uint", "u32"), ("float", "f32")].into_iter().find(|it| it.0 == ty);
            let ty = if is_structure { ty } else { scalar.map_or("Address", |it| it.1) };
            vec![(name.trim_end_matches('_').into(), ty.into())]
        }
    };
    Some(fields.flat_map(in_rust).collect())
}

fn owned(fields: &[(&str, &str)]) -> Vec<(String, String)> {
    fields.iter().map(|&(name, ty)| (name.into(), ty.replace("u64", "Address"))).collect()
}

#[test]
fn shaders_have_their_launchers_parameters_and_structures() {
    let is_for = |launcher: &str, shader: &str| {
        shader == launcher || launcher.ends_with('_') && shader.starts_with(launcher)
    };
    for (launcher, _) in SIGNATURES {
        assert!(SHADERS.iter().any(|shader| is_for(launcher, shader.name)), "{launcher}");
    }
    let mut all = String::new();
    for name in SHADERS.iter().map(|shader| shader.name) {
        let (_, fields) = SIGNATURES.iter().find(|(launcher, _)| is_for(launcher, name)).unwrap();
        let source = source(&format!("{name}.comp"));
        assert_eq!(declared(&source, "\nPARAMETERS"), Some(owned(fields)), "{name}");
        all += &source;
    }
    for (name, _, fields) in STRUCTURES {
        assert_eq!(declared(&all, &format!("struct {name}")), Some(owned(fields)), "{name}");
    }
}

#[test]
fn the_shaders_have_every_runnable_type() {
    let source = source("project_vector.comp");
    for ty in RUNNABLE_TYPES {
        assert!(source.contains(&format!(" {ty} = {}", ty.id())), "{ty} has no number");
        assert!(source.contains(&format!("IS({ty})")), "{ty} has no routine");
    }
}
