//! The launchers against the PTX and its source.

use std::fs;

use lodger_model::RUNNABLE_TYPES;

use super::modules::{self, entries};
use crate::gpu::launchers::*;

fn sources() -> String {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/cuda/kernels")).unwrap();
    folder.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
}

fn is_for(launcher: &str, kernel: &str) -> bool {
    kernel == launcher || launcher.ends_with('_') && kernel.starts_with(launcher)
}

#[test]
fn every_kernel_has_a_launcher_with_its_types() {
    let kernels: Vec<_> = modules::all().flat_map(entries).collect();
    for (launcher, _) in SIGNATURES {
        assert!(kernels.iter().any(|(name, _)| is_for(launcher, name)), "{launcher}");
    }
    for (name, parameters) in kernels {
        let (_, fields) = SIGNATURES.iter().find(|(launcher, _)| is_for(launcher, name)).unwrap();
        let expected =
            fields.iter().map(|&(_, ty)| match STRUCTURES.iter().find(|it| it.0 == ty) {
                Some((_, size, _)) => size.to_string(),
                None if ty == "Matrix" => size_of::<Matrix>().to_string(),
                None => ty.replace("Address", "u64"),
            });
        let found = (parameters.split(".param .").skip(1))
            .map(|parameter| parameter.split(['[', ']']).nth(1).unwrap_or(&parameter[..3]));
        assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "{name}");
    }
}

#[test]
fn fields_are_in_the_order_of_the_source() {
    let sources = sources();
    for (name, fields) in SIGNATURES {
        let (start, end) = match *name {
            Tiles::NAME => ("#define TILE_PARAMETERS".into(), "\n\n"),
            ProjectBatch::NAME => ("#define PROJECT_BATCH_PARAMETERS".into(), "\n\n"),
            ExpertsBatch::NAME => ("#define EXPERTS_BATCH_PARAMETERS".into(), "\n\n"),
            Attend::NAME => ("#define ATTEND_PARAMETERS".into(), "\n\n"),
            AttendPrompt::NAME => ("#define PROMPT_PARAMETERS".into(), "\n\n"),
            _ => (format!("KERNEL {name}("), ")"),
        };
        let list = sources.split_once(&start).unwrap().1.split_once(end).unwrap().0;
        let found = list.split(',').map(|parameter| parameter.rsplit([' ', '*']).next().unwrap());
        let expected = fields.iter().map(|field| field.0);
        assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    }
}

#[test]
fn structures_have_the_fields_of_the_source() {
    let sources = sources();
    for (name, _, fields) in STRUCTURES {
        let body = sources.split_once(&format!("struct {name} {{")).unwrap().1;
        let lines = body.lines().skip(1).filter(|line| !line.contains("//"));
        let declared = lines
            .take_while(|line| line.len() > 2)
            .flat_map(|line| line.trim_end_matches(';').split(','));
        let found = declared.map(|field| field.rsplit([' ', '*']).next().unwrap());
        assert_eq!(found.collect::<Vec<_>>(), Vec::from_iter(fields.iter().map(|field| field.0)));
    }
}

#[test]
fn the_kernels_have_every_runnable_type() {
    let sources = sources();
    for ty in RUNNABLE_TYPES {
        assert!(sources.contains(&format!(" {ty} = {}", ty.id())), "{ty} has no number");
        assert!(sources.contains(&format!("case {ty}: return use(")), "{ty} has no routine");
    }
}
