//! Which differences make a file another file.

use lodger_gguf::{Bytes, GgmlType, TensorInfo};
use lodger_library::Identity;

fn table() -> Vec<TensorInfo> {
    vec![
        TensorInfo::new("blk.0.ssm_a", [32], GgmlType::F32),
        TensorInfo::new("output.weight", [256, 100], GgmlType::Q4_0),
    ]
}

#[test]
fn the_digest_ignores_order_and_spare_axes_but_not_types() {
    let mut tensors = table();
    let digest = Identity::digest(&tensors);
    tensors[0].dims.push(1);
    tensors.reverse();
    assert_eq!(Identity::digest(&tensors), digest);
    // Q4_K is the same size as Q4_0.
    tensors[0].ty = GgmlType::Q4_K;
    assert_ne!(Identity::digest(&tensors), digest);
}

#[test]
fn only_what_a_plan_knows_is_compared() {
    let tensors = table();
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
