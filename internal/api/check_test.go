package api

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

func TestACheckSaysWhatAPutWouldChange(t *testing.T) {
	w := newWorld(t)
	const path = "/v1/subscriptions/bot"
	check := func(filters string, fields ...string) wire.SubscriptionCheck {
		return read[wire.SubscriptionCheck](w.admin.do("PUT "+path+"/check", "%s", w.spec(filters, fields...)).is(200))
	}
	equal(t, "id of a new one", check(`{"didsIn": ["set:later"]}`).ID, "")
	w.admin.do("GET " + path).refuses(404)

	byDID, header := fmt.Sprintf(`{"dids": [%q]}`, w.alice.DID), `"headers": {"X-Key": "a"}`
	made := w.admin.do("PUT "+path, "%s", w.spec(byDID, header)).sub()
	same := check(`{"dids": ["@Alice.test"]}`, `"headers": {"x-key": "a"}`, `"delivery": {"concurrency": 1, "successStatuses": []}`)
	equal(t, "another spelling", fmt.Sprint(same.Changes, same.NewHandles, same.ETag), fmt.Sprint([]string{}, true, made.ETag))
	equal(t, "changes", fmt.Sprint(check(`{"dids": ["bob.test"]}`, `"headers": {"X-Key": "b"}`).Changes), "[filters headers]")
	equal(t, "the stored one", w.admin.do("GET "+path).sub().ETag, made.ETag)
	w.as(w.guest).do("PUT "+path+"/check", "%s", w.spec(`{"kinds": ["commit"]}`)).refuses(403)
}

func TestACheckComparesEveryField(t *testing.T) {
	for field := range reflect.TypeFor[subscription.Spec]().Fields() {
		var a, b subscription.Subscription
		switch value := reflect.ValueOf(&b.Spec).Elem().FieldByIndex(field.Index); value.Kind() {
		case reflect.String:
			value.SetString("x")
		case reflect.Slice:
			value.Set(reflect.MakeSlice(field.Type, 1, 1))
		case reflect.Map:
			value.Set(reflect.ValueOf(map[string]string{"x": "y"}))
		case reflect.Pointer:
			value.Set(reflect.New(field.Type.Elem()))
		default:
			value.Field(0).SetInt(2)
		}
		equal(t, "changes of "+field.Name, len(changedFields(&a, &b)), 1)
	}
}
