//! Which differences make a file another file.

use lodger_gguf::GgmlType;
use lodger_planner::{Bytes, Identity};

use crate::fixtures::CLOVER;

#[test]
fn the_digest_ignores_order_and_spare_axes_but_not_types() {
    let mut header = CLOVER.header("clover_moe");
    let digest = Identity::digest(&header.tensors);
    header.tensors.reverse();
    header.tensor("blk.0.ssm_a").dims.push(1);
    assert_eq!(Identity::digest(&header.tensors), digest);
    // Q4_K is the same size as Q4_0.
    header.tensor("output.weight").ty = GgmlType::Q4_K;
    assert_ne!(Identity::digest(&header.tensors), digest);
}

#[test]
fn only_what_a_plan_knows_is_compared() {
    let tensors = CLOVER.header("clover_moe").tensors;
    let of_file =
        |tensors, bytes| Identity { tensors: Some(Identity::digest(tensors)), bytes: Some(bytes) };
    let file = of_file(&tensors, Bytes(100));
    let longer = of_file(&tensors, Bytes(101));
    let other_table = of_file(&tensors[1..], Bytes(100));
    let accepts =
        |plan: Identity| [&file, &longer, &other_table].map(|f| plan.difference(f).is_none());
    assert_eq!(accepts(file.clone()), [true, false, false]);
    assert_eq!(accepts(Identity { bytes: None, ..file.clone() }), [true, true, false]);
    assert_eq!(accepts(Identity { tensors: None, ..file.clone() }), [true, false, true]);
}
