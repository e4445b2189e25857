//! Empty: only its manifest matters.
