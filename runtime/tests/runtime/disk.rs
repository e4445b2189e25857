//! Conversations on disk outlast their session, and give a cold run's logits.

use std::fs;
use std::path::{Path, PathBuf};

use lodger_gguf::{Bytes, TokenId};
use lodger_planner::{Decode, KvType, Placement, Tokens, Workload};
use lodger_runtime::{Decoding, DiskCache, PromptCache, Request, Sampling, Session};
use tempfile::TempDir;

use crate::support::{Loadable, Recipe, assert_same_bits, logits_and_drafts};

const AMPLE: Bytes = Bytes::mib(64);
/// Where the system prompt of every text ends.
const SYSTEM: usize = 300;

fn load(recipe: Recipe, kv: KvType, placement: Placement) -> Loadable {
    let (tentative, draft_layer) = (Tokens(3), recipe.has_draft_layer);
    let workload = Workload {
        tentative,
        draft_layer,
        parallel: 2,
        ..Workload::causal(Tokens(1100), kv, Tokens(32))
    };
    Loadable::new(&recipe.build(), workload, placement)
}

fn on_cpu(recipe: Recipe) -> Loadable {
    load(recipe, KvType::F16, Placement::Cpu)
}

fn start(model: &Loadable, folder: &Path, limit: Bytes) -> Session {
    let mut cache = PromptCache::new(AMPLE);
    cache.set_disk(Some(DiskCache::open(folder, limit, model.file.clone()).unwrap()));
    Session::new(model.engine(), cache)
}

/// The system prompt, and then a turn of its `own`.
fn text(own: u64, length: usize) -> Vec<TokenId> {
    let tokens = |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        std::iter::repeat_with(move || TokenId(rng.u32(..96)))
    };
    tokens(0).take(SYSTEM).chain([TokenId(own as u32)]).chain(tokens(own)).take(length).collect()
}

/// The logits that follow `prompt`, and the tokens that were not read for them.
fn ask(session: &mut Session, prompt: &[TokenId]) -> (Vec<f32>, usize) {
    let (sampling, decoding) = (Sampling::GREEDY, Decoding::by(Decode::Causal));
    let (turns, limit) = (&[Tokens(SYSTEM as u32)][..], Tokens(0));
    let request = Request {
        prompt,
        turns,
        limit,
        stop: &[],
        think_end: None,
        sampling,
        bias: &[],
        logprobs: None,
        decoding,
    };
    let cached = session.reply(request, &mut |_| {}).unwrap().cached.get();
    let (engine, sequence) = session.engine_and_sequence().unwrap();
    let logits = logits_and_drafts(engine, sequence);
    while session.write_some().unwrap() {}
    (logits, cached)
}

/// Asks a session that has only the disk, holds it to a cold run, and says what it did not read.
fn reused(model: &Loadable, folder: &Path, limit: Bytes, prompt: &[TokenId]) -> usize {
    let (found, cached) = ask(&mut start(model, folder, limit), prompt);
    let mut cold = Session::new(model.engine(), PromptCache::new(Bytes::ZERO));
    assert_same_bits(&found, &ask(&mut cold, prompt).0, "from disk");
    cached
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    all.filter(|path| path.extension().unwrap() != "model").collect()
}

fn size(folder: &Path) -> u64 {
    files(folder).iter().map(|path| fs::metadata(path).unwrap().len()).sum()
}

#[test]
fn a_prompt_its_sequel_and_another_with_its_system_prompt_are_not_read_again() {
    for recipe in [Recipe::RAGGED_CLOVER, Recipe::GRANITE, Recipe::QWEN4] {
        let (model, folder) = (on_cpu(recipe), TempDir::new().unwrap());
        let prompts = [text(1, 769), text(1, 769), text(1, 900), text(2, 400)];
        let found = prompts.map(|prompt| reused(&model, folder.path(), AMPLE, &prompt));
        let sequel = if recipe.architecture == "granitemoe" { 769 } else { 768 };
        assert_eq!(found, [0, 768, sequel, SYSTEM], "{}", recipe.architecture);
    }
}

#[cfg(not(target_os = "macos"))]
#[test]
fn they_move_between_a_gpu_and_the_cpu() {
    let (recipe, folder) =
        (Recipe { recurrent: &[true, false], ..Recipe::RAGGED_CLOVER }, TempDir::new().unwrap());
    let gpu = load(recipe, KvType::F16, Placement::Gpu { cached_experts: 1, most_experts: 9 });
    let (expected, _) = ask(&mut start(&on_cpu(recipe), folder.path(), AMPLE), &text(1, 600));
    let (found, cached) = ask(&mut start(&gpu, folder.path(), AMPLE), &text(1, 600));
    assert_eq!(cached, 599);
    assert_same_bits(&found, &expected, "on the GPU");
}

#[test]
fn they_belong_to_a_models_contents_and_its_kv_type_and_to_no_path() {
    let (recipe, folder, prompt) = (Recipe::GRANITE, TempDir::new().unwrap(), text(1, 400));
    let reused = |model: &Loadable| reused(model, folder.path(), AMPLE, &prompt);
    let (first, copy) = (on_cpu(recipe), on_cpu(recipe));
    assert_eq!(
        [&first, &copy, &load(recipe, KvType::Q8_0, Placement::Cpu)].map(reused),
        [0, 399, 0]
    );

    // One weight changes, and neither the file's length nor its time.
    let (path, plan) = {
        // Windows lets nobody shorten a file that is mapped.
        let Loadable { path, plan, .. } = { first };
        (path, plan)
    };
    let (mut bytes, time) =
        (fs::read(&path).unwrap(), fs::metadata(&path).unwrap().modified().unwrap());
    let middle = bytes.len() / 8 * 4;
    bytes[middle] ^= 1;
    fs::write(&path, bytes).unwrap();
    fs::File::options().write(true).open(&path).unwrap().set_modified(time).unwrap();
    assert_eq!(reused(&Loadable::open(path, plan.workload, Placement::Cpu)), 0);
}

#[test]
fn a_damaged_file_is_dropped_and_written_again() {
    let damages: [fn(&mut Vec<u8>); 4] = [
        |it| it.clear(),
        |it| _ = it.pop(),
        |it| it[15] ^= 0x40,
        |it| *it.iter_mut().nth_back(9).unwrap() ^= 1,
    ];
    for recipe in [Recipe::RAGGED_CLOVER, Recipe::GRANITE] {
        let (model, folder, prompt) = (on_cpu(recipe), TempDir::new().unwrap(), text(1, 600));
        let folder = folder.path();
        let (expected, _) = ask(&mut start(&model, folder, AMPLE), &prompt);
        let mut resumed = Vec::new();
        for (path, damage) in
            files(folder).iter().cycle().zip(damages.iter().flat_map(|it| [it; 4]))
        {
            let sound = fs::read(path).unwrap();
            let mut bytes = sound.clone();
            damage(&mut bytes);
            fs::write(path, &bytes).unwrap();
            let mut session = start(&model, folder, AMPLE);
            let (found, cached) = ask(&mut session, &prompt);
            assert_same_bits(&found, &expected, "after damage");
            // The system prompt's own end is not on this prompt's way.
            if cached < 599 {
                assert!(session.take_warnings()[0].contains("damaged"));
                assert_eq!(fs::read(path).unwrap(), sound);
            }
            fs::write(path, sound).unwrap();
            resumed.push(cached);
        }
        assert!(
            resumed.contains(&0) && resumed.iter().any(|it| (256..599).contains(it)),
            "{resumed:?}"
        );
    }
}

#[test]
fn the_folder_is_private_and_within_its_limit_and_keeps_the_system_prompt_longest() {
    let (model, home) = (on_cpu(Recipe::RAGGED_CLOVER), TempDir::new().unwrap());
    let folder = &home.path().join("conversations");
    ask(&mut start(&model, folder, AMPLE), &text(1, 800));
    let (limit, foreign) = (Bytes(2 * size(folder)), folder.join("notes.model"));
    fs::write(&foreign, "not lodger's").unwrap();
    let mut session = start(&model, folder, limit);
    for own in 2..7 {
        ask(&mut session, &text(own, 800));
        assert!(size(folder) <= limit.0);
    }
    assert_eq!([6, 1].map(|own| reused(&model, folder, limit, &text(own, 800))), [799, SYSTEM]);
    assert!(foreign.exists());
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert!(mode(folder) == 0o700 && files(folder).iter().all(|path| mode(path) == 0o600));
    }

    let mut cramped = start(&model, folder, Bytes(limit.0 / 3));
    ask(&mut cramped, &text(9, 1000));
    assert!(
        size(folder) <= limit.0 / 3 && cramped.take_warnings()[0].contains("raise --cache-disk")
    );
}
