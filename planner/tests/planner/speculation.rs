//! What speculative decoding is forecast to add.

use lodger_planner::{Bytes, Forecast, Machine, PlanRequest, Speculation, Tokens};

use crate::fixtures::{CLOVER, context, for_llama_cpp, with_gpu};

fn speculation(request: PlanRequest, machine: &Machine, acceptance: f64) -> Speculation {
    let spec = CLOVER.spec();
    let plan = request.plan(&spec, machine).unwrap();
    let plain = Forecast::of(&plan, &spec, machine, Tokens(0)).unwrap().unwrap();
    Speculation::of(&plain, &plan, &spec, machine, acceptance)
}

#[test]
fn the_gain_is_the_tokens_of_a_pass_over_its_cost() {
    let machine = with_gpu(Bytes::gib(48));
    for request in [context(8192), for_llama_cpp(8192)] {
        let [never, half, always] = [0.0, 0.5, 1.0].map(|it| speculation(request, &machine, it));
        assert_eq!((never.draft_tokens, never.gain), (0, 1.0));
        assert!(1.0 < half.gain && half.gain < always.gain, "{half:?} {always:?}");
        assert!(half.draft_tokens < always.draft_tokens && 1.0 < half.pass_cost);
        let tokens = 2.0 - 0.5_f64.powi(half.draft_tokens as i32);
        assert!((half.gain * half.pass_cost - tokens).abs() < 1e-9);
    }
}

#[test]
fn a_draft_gains_less_where_its_further_experts_are_read_from_ram() {
    for request in [context(8192), for_llama_cpp(8192)] {
        let [small, large] =
            [6, 48].map(|vram| speculation(request, &with_gpu(Bytes::gib(vram)), 1.0));
        assert!(small.gain < 0.9 * large.gain, "{small:?} {large:?}");
    }
}
