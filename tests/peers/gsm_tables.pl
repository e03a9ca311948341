# Prints Encode::GSM0338's tables: the kind, language, septet and code point of each character.
use strict;
use warnings;
use Encode;

for my $septet (grep { $_ != 0x1B } 0 .. 127) {
    for ([locking => ''], [single => "\x1B"]) {
        my ($kind, $escape) = @$_;
        my $text = eval { decode('gsm0338', $escape . chr $septet, Encode::FB_CROAK) };
        print "$kind 0 $septet ", ord $text, "\n" if defined $text;
    }
}
