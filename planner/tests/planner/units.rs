//! Values as people type them.

use lodger_planner::units::{exact_size, parse_size};
use lodger_planner::{Bandwidth, Bytes, KvType, Tokens};
use proptest::prelude::*;

#[test]
fn sizes_are_binary_however_they_are_spelt() {
    for text in ["16", "16G", "16g", "16 GB", " 16GiB ", "16,384 MB", "16384MiB", "17179869184B"] {
        assert_eq!(parse_size(text), Ok(Bytes::gib(16)), "{text}");
    }
    for text in ["15.5GiB", "15,5", "15,50 GB"] {
        assert_eq!(parse_size(text), Ok(Bytes::mib(15_872)), "{text}");
    }
    assert_eq!(parse_size("1T"), Ok(Bytes::gib(1024)));
    for text in [
        "",
        "GB",
        "-1",
        "15,500",
        "1,5,5",
        "1.2.3",
        "16 gigs",
        "1e3",
        "nan",
        "16384",
        "99999999999T",
    ] {
        assert!(parse_size(text).is_err(), "{text}");
    }
}

#[test]
fn k_is_1024_tokens() {
    for text in ["128k", "128K", "128 k", "131072", "131,072", "131_072", "0.125M"] {
        assert_eq!(text.parse(), Ok(Tokens(131_072)), "{text}");
    }
    for text in ["", "k", "-1", "0.1k", "32.000", "1,28k", "128kb", "4294967296"] {
        assert!(text.parse::<Tokens>().is_err(), "{text}");
    }
}

#[test]
fn ram_speed_is_a_rate_or_a_set_of_modules() {
    for text in ["DDR5-6000x2", "ddr5 6000 x 2", "DDR5-6000", "DDR4-3000x4", "96GB/s", "96"] {
        assert_eq!(text.parse(), Ok(Bandwidth(96.0)), "{text}");
    }
    for text in ["", "DDR5", "DDR5-6000x0", "6000", "0GB/s", "96MB/s"] {
        assert!(text.parse::<Bandwidth>().is_err(), "{text}");
    }
}

#[test]
fn kv_types_are_read_in_any_case() {
    assert_eq!(
        ["Q8_0", "bf16", "q4_0"].map(str::parse),
        [Ok(KvType::Q8_0), Ok(KvType::Bf16), Ok(KvType::Q4_0)]
    );
    assert!("q4_k".parse::<KvType>().is_err());
}

proptest! {
    #[test]
    fn an_exact_size_reads_back(count in 0..5000u64, shift in 0..40u32) {
        let size = Bytes(count << shift);
        prop_assert_eq!(parse_size(&exact_size(size)), Ok(size));
    }
}
