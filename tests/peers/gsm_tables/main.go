// Prints warthog618/sms's GSM tables: the kind, language, septet and code point of each character.
package main

import (
	"fmt"

	"github.com/warthog618/sms/encoding/gsm7/charset"
)

const escape = 0x1B

func show(kind string, language int, table charset.Decoder) {
	for septet, character := range table {
		if septet != escape {
			fmt.Println(kind, language, septet, character)
		}
	}
}

func main() {
	for language := charset.Default; language < charset.End; language++ {
		// Spanish has no locking shift table.
		if language != charset.Spanish {
			show("locking", language, charset.NewDecoder(language))
		}
		show("single", language, charset.NewExtDecoder(language))
	}
}
