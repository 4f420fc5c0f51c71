package outputs

import (
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/internal/cas/tree"
)

// Every viewer can download a job's outputs, so no file that holds a secret may be among them.

// withoutSecrets is for files that the job's verdict does not depend on.
func (r Request) withoutSecrets(files []tree.Member) (kept []tree.Member, _ error) {
	for _, file := range files {
		if reveals, err := r.Mask.FileReveals(file.OnDisk); err != nil {
			return nil, err
		} else if reveals || r.Mask.Reveals(file.Path) {
			r.Notef("%s is not kept, since it holds a secret", file.Path)
		} else {
			kept = append(kept, file)
		}
	}
	return kept, nil
}

// refuseSecrets is for files that others build on, and that cannot be left out.
func (r Request) refuseSecrets(files []tree.Member) error {
	for _, file := range files {
		if holds, err := r.Mask.FileHolds(file.OnDisk); err != nil {
			return err
		} else if holds || r.Mask.Reveals(file.Path) {
			return verdict.Failf("the output %s holds a secret, which every viewer could download", file.Path).WithRemedy("keep the value out of what is installed or published")
		}
	}
	return nil
}
