// The trainer's tarball carries this package, so it offers its command too.
import '@pkg/s3-sync/cli';
