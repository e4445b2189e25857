//! Tokens, rate limits and names, as Hugging Face's own client has them.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use hub_sim::{EXPIRED_TOKEN, Hub, Reply, Repo, Server, TOKEN};

use crate::hub::client_of;
use crate::pull::{MACHINE, PULL, complete, encoded, holds, hub_with_one_file, printed_path, repo};
use crate::support::Lodger;

#[test]
fn an_expired_token_is_dropped_for_what_is_public_and_named_for_what_is_not() {
    let (hub, lodger, content) = hub_with_one_file();
    lodger.write("huggingface/token", EXPIRED_TOKEN);
    let answer = lodger.run(PULL);
    assert!(holds(printed_path(&answer), &content));
    assert_eq!(answer.stderr.matches("The token has expired").count(), 1, "{answer:?}");

    hub.repos.lock().unwrap()[0].is_gated = true;
    for line in [PULL, "plan hf:me/private"] {
        lodger.run(line).refuses(2, &["The token has expired", "run `hf auth login` again"]);
    }
}

#[test]
fn no_token_is_sent_if_implicit_ones_are_disabled() {
    let (hub, mut lodger, _) = hub_with_one_file();
    lodger.write("huggingface/token", TOKEN);
    lodger.environment.push(("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1".into()));
    lodger.run(PULL).succeeds();
    assert!(hub.front.requests().iter().all(|it| it.header("authorization").is_none()));
}

#[test]
fn a_rate_limit_is_waited_out_aloud_at_every_kind_of_request() {
    let (hub, mut lodger, content) = hub_with_one_file();
    let (behind, asked) = (hub.front.url.clone(), AtomicUsize::new(0));
    // The listing, the header, the file's description and its content each meet it once.
    let limiter = Server::start(move |request| match asked.fetch_add(1, Relaxed) {
        0 | 4 => Reply::new(429, b"").header("ratelimit", r#""api";r=0;t=2"#),
        2 | 6 => Reply::new(429, b"").header("retry-after", 2),
        _ => Reply::new(307, b"").header("location", format!("{behind}{}", request.path)),
    });
    lodger.environment.push(("HF_ENDPOINT", limiter.url.clone()));
    let answer = lodger.run(PULL);
    assert!(holds(printed_path(&answer), &content));
    assert_eq!(answer.stderr.matches("trying again in 2s").count(), 4, "{answer:?}");
}

#[test]
fn a_uri_names_its_repository_and_its_revision() {
    let main = encoded(&complete().mainline());
    let proposed = [&main[..], &[7; 32]].concat();
    let at = |revision: &str, content| Repo {
        revision: Some(revision.into()),
        ..repo("me/tiny", &[("Q8/tiny.gguf", content)])
    };
    let hub = Hub::start(vec![at("main", &main), at("refs%2Fpr%2F3", &proposed)]);
    let lodger = client_of(&hub);
    let pull = |name: &str| printed_path(&lodger.run(&format!("pull {name} {MACHINE}")));
    let path = pull("hf://models/me/tiny/Q8/tiny.gguf");
    assert_eq!(pull("hf://me/tiny@main/Q8/tiny.gguf"), path);
    assert_eq!(pull("hf://me/tiny/Q8"), path);

    let other = "hf://me/tiny@refs/pr/3/Q8/tiny.gguf";
    let steps = lodger.run(&format!("plan {other} {MACHINE} --engine llama.cpp")).stdout;
    assert!(steps.contains("/resolve/refs%2Fpr%2F3/Q8/tiny.gguf"), "{steps}");
    let plan = lodger.json(&format!("plan {other} {MACHINE}"));
    assert!(holds(pull(plan["model"]["source"].as_str().unwrap()), &proposed));
    assert!(holds(path, &main));
    lodger.run("plan hf://datasets/me/tiny/a.gguf").refuses(2, &["not in a model's repository"]);
}

#[test]
fn offline_the_hugging_face_cache_serves_the_revision_that_is_named() {
    let (lodger, cache) = (Lodger::new(), "huggingface/hub/models--me--tiny");
    let content = encoded(&complete());
    for (name, commit) in [("main", "bb"), ("v1", "aa")] {
        lodger.write(&format!("{cache}/refs/{name}"), commit);
        lodger.write(&format!("{cache}/snapshots/{commit}/tiny-Q8_0.gguf"), &content);
    }
    lodger.write(&format!("{cache}/snapshots/aa/tiny-Q4_0.gguf"), &content);
    for (name, commit) in [
        ("hf:me/tiny", "bb"),
        ("hf:me/tiny:q8_0", "bb"),
        ("hf://me/tiny/tiny-Q8_0.gguf", "bb"),
        ("hf://me/tiny@v1/tiny-Q8_0.gguf", "aa"),
        ("hf:me/tiny@aa:Q8_0", "aa"),
    ] {
        let answer = lodger.run(&format!("pull {name} {MACHINE}"));
        let expected = lodger.path(&format!("{cache}/snapshots/{commit}/tiny-Q8_0.gguf"));
        assert_eq!((printed_path(&answer), answer.stderr.as_str()), (expected, ""));
    }
    lodger.run(&format!("eval hf:me/tiny {MACHINE} --tokens 1,2,3")).succeeds();
    lodger.run("plan hf:me/tiny:Q4_0").refuses(2, &["HF_HUB_OFFLINE"]);
    lodger.run("plan hf:me/tiny@v2").refuses(2, &["HF_HUB_OFFLINE"]);
}

#[test]
fn a_preset_has_its_published_name_and_an_inferred_one_is_looked_up() {
    let content = encoded(&complete());
    let mac = ["clover-35b-a3b-iq4_xs.gguf", "clover-35b-a3b-iq4_xs-pinq8.gguf"];
    let hub = Hub::start(vec![
        repo("austindixson/Clover-35B-A3B-Preview-GGUF-IQ4_XS-Mac", &mac.map(|it| (it, &*content))),
        repo(
            "maternion/Clover-35B-A3B-Preview-GGUF",
            &[("clover.q3_k_m.gguf", &content), ("clover.q6_k.gguf", &content)],
        ),
    ]);
    let mut lodger = client_of(&hub);
    let pull = |quant| format!("pull clover:{quant} --gpu none --ram 64");
    for (quant, name) in
        [("iq4_xs", mac[0]), ("iq4_xs-pinq8", mac[1]), ("q6_k", "clover.q6_k.gguf")]
    {
        assert!(printed_path(&lodger.run(&pull(quant))).ends_with(name));
    }
    lodger.run(&pull("q3_k_s")).refuses(2, &["has no", ":q3_k_m", ":q6_k"]);
    lodger.environment.push(("HF_HUB_OFFLINE", "1".into()));
    lodger.run(&format!("eval clover:q6_k {MACHINE} --tokens 1,2,3")).succeeds();
}
